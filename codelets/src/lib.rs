//! The vertices, one a file.
