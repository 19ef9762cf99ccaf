"""The search for a certificate whose boxes are cut by ellipsoids."""
