"""The words that every other part shares: clues, the vocabulary, mappings, changes and errors."""
