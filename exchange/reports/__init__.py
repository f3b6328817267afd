"""The pages that `exchange report` writes."""
