package scalar

// The Unix ids that Berth gives to owners: OwnerIDs of them, from FirstOwnerID.
//
// No account should have one. They lie above the ranges of useradd's subordinate
// ids (to 600,100,000), systemd's containers (to 1,879,048,191), and FreeIPA and
// SSSD (to 2,000,200,000), and below 2^31, which some programs read as negative.
const (
	FirstOwnerID = 2_100_000_001
	OwnerIDs     = 40_000_000
)
