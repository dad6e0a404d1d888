"""The control plane: it authorises, signs and relays commands, and keeps the audit trail."""
