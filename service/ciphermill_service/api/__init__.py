"""What every route shares, and the application that holds them all."""
