"""The program scatter-epics, a bridge between pvAccess and a daemon. The manual: docs/reference/epics.md."""
