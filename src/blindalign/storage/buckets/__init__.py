"""S3, Google Cloud Storage and Azure, through the library obstore. Use them by way of `storage.access`."""
