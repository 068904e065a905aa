"""CSV, TSV and other text whose cells stand between separators."""
