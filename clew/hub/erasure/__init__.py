"""What a purge leaves in the journal, and what that takes out of the change log. None of it is personal."""
