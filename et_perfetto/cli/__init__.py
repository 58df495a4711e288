"""Arguments, exit statuses and progress."""
