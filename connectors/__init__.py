"""Fetch raw records: from files, Langfuse, LangSmith, Arize and Phoenix."""
