"""Dependencies: their manifests, registries, lock files and installation."""
