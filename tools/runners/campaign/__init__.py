"""Running campaigns: from a user's files to preflight, cells and the close."""
