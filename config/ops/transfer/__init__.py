"""Carrying one tenant to another install: `export-tenant`, `import-tenant` and `resume-tenant`."""
