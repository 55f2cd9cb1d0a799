"""What programs call. The names that `oarlock` itself exports are public, and nothing else is."""
