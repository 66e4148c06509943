"""Text as its reader sees it, and the way back to how it was written."""
