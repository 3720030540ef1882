"""Subject reports, and the requests that they answer."""
