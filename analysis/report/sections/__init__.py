"""The report's sections: all its prose. Each reads the results, and returns sentences, tables and panels."""
