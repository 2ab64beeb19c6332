"""The estimators of an ERGM."""
