"""What hears the sound: heads and arrays."""
