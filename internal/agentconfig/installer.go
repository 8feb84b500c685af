package agentconfig

// InstallerVariable is InstallerNode in the environment of an agent whose
// capture rules come from the node installer, and so may come late.
const (
	InstallerVariable = "BREAKWATER_INSTALLER"
	InstallerNode     = "node"
)
