"""How a run's view goes into a guest, and how the guest's changes come out."""
