"""The digest: what an unattended run found."""
