"""Where values came from and who received them, and the jobs that move them."""
