"""Select and fit the terms of one equation by linear regression."""
