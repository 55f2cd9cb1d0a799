"""The imported graph to other formats. Each writer only writes to the path that it is given."""
