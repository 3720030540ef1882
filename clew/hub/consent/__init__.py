"""Works out what consent covers, from the journal and from which records are joined."""
