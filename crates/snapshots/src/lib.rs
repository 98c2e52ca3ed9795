//! Workspace history: capture, diff, restore.
