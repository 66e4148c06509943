"""`where`: conditions on values, written in CEL (Common Expression Language)."""
