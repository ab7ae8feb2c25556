"""The verifiers of Faraji and Belardinelli (arXiv 2608.02662), Eqs. S3 to S7, as published."""
