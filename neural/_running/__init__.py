"""What running any network takes: tokens, devices, outputs, and shared prefixes."""
