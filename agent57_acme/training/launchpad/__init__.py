"""The Launchpad program. Its nodes talk only through Reverb, which carries data and never code."""

import agent57_acme.acme_api  # noqa: F401 (prepares the process for Reverb and Launchpad)
