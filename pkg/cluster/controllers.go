package cluster

// Controllers says who controls the cluster.
type Controllers struct {
	// Active is the node id of the active controller, or -1 for none. It is a broker's id where that broker is also
	// the controller.
	Active int32 `json:"active"`
	// Voters are the members of the KRaft quorum. A cluster on ZooKeeper has none.
	Voters []Voter `json:"voters,omitempty"`
}

// Voter is a member of the KRaft quorum.
type Voter struct {
	ID int32 `json:"id"`
	// InSync says that it is the active controller, or keeps up with that.
	InSync bool `json:"in_sync"`
}
