"""The protocols and constructions of D: Vovk, The diachronic Bayesian (2024)."""
