"""The games and strategies of R: Vovk and Shafer, Good randomized sequential probability forecasting (2005)."""
