"""Published bonuses. Each is a plug-in that uses only what `agent57_acme` exports."""
