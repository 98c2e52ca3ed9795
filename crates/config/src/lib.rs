//! The home, profiles, patch layers and credentials.
