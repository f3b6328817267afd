"""What agents see and can do. Each of market, account and trading adds to the one before."""
