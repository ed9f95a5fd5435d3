"""The terminal as a card reader on an access panel, over OSDP."""
