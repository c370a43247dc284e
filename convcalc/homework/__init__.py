"""The working, causes of wrong answers, the solver and small matrices. These print nothing."""
