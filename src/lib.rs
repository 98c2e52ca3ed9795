//! Jackline.
