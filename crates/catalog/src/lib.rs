//! Each list that belljar knows, once.
