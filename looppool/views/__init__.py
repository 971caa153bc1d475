"""Everything that shows a run: in a terminal, as a page, as JUnit XML and as a test."""
