"""Everything that people read: tables, findings, exports and pictures."""
