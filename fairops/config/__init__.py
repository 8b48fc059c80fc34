"""Settings, pipeline files, and what is bundled."""
