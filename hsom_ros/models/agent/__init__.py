"""The event-driven agent: growing maps, and a policy that decides when something happens."""
