"""What every job shares: listening, dialling, the report and the commit."""
