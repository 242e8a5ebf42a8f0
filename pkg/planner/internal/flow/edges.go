package flow

import "slices"

func (n *network) movable(s int32) bool {
	return n.terms[s] != Pinned && (n.terms[s] != Anchored || !n.holdAnchored)
}

func (n *network) cost(t Terms) int32 {
	if n.useCosts && t == Costly {
		return 1
	}
	return 0
}

// slotPotential returns the potential of a slot's cell plus the cost that the replica saves by leaving it.
// An edge to another cell has a reduced cost of 0 if that cell's potential plus the cost there is the same.
func (n *network) slotPotential(s, g int32) int32 {
	return n.cellPotential.get(n.cell(g, n.brokerOf[s])) + n.cost(n.terms[s])
}

// admissible reports whether a replica with this slot potential has an admissible edge from its broker to an option.
func (n *network) admissible(pt *partition, from, potential int32, to Option) bool {
	replicas := n.replicasOf(pt)
	if to.Terms == Forbidden || slices.Contains(replicas, to.Broker) ||
		n.cellPotential.get(n.cell(pt.group, to.Broker)) != potential-n.cost(to.Terms) {
		return false
	}
	fromRack, toRack := n.rackOf[from], n.rackOf[to.Broker]
	return fromRack == toRack || n.inRack(replicas, toRack) < n.inRack(replicas, fromRack)
}

// keepAdmissible is admissible for the brokers that the partition's options do not name, 64 at a time. It narrows
// the set to those, or reports false if it finds early that there are none. The partition must have anyBroker set.
func (n *network) keepAdmissible(brokers bitset, pt *partition, from, potential int32) bool {
	wanted, first := potential-n.cost(Costly), int(pt.group)*n.words
	var left uint64
	for w, word := range brokers {
		if word != 0 {
			brokers[w] = word & n.cellPotential.equal(first+w, wanted)
			left |= brokers[w]
		}
	}
	if left == 0 {
		return false
	}
	replicas, fromRack := n.replicasOf(pt), n.rackOf[from]
	held := n.inRack(replicas, fromRack)
	for _, b := range replicas {
		if rack := n.rackOf[b]; rack != fromRack && n.inRack(replicas, rack) >= held {
			brokers.removeRange(n.Racks[rack].First, n.Racks[rack].End)
		} else {
			brokers.remove(b)
		}
	}
	for _, option := range n.optionsOf(pt) {
		brokers.remove(option.Broker)
	}
	return true
}

func (n *network) inRack(replicas []int32, rack int32) (held int32) {
	for _, b := range replicas {
		if n.rackOf[b] == rack {
			held++
		}
	}
	return held
}

// admissibleToClass reports whether a broker can keep one more replica, which another of its class then gives up.
func (n *network) admissibleToClass(b int32) bool {
	return n.total[b] < n.band[b].Hi && n.brokerPotential.get(b) == n.classPotential[n.classOf[b]]
}

// admissibleFromClass reports whether a broker can give up one replica, so that another of its class keeps one more.
func (n *network) admissibleFromClass(b int32) bool {
	return clamp(n.total[b], n.band[b]) > n.band[b].Lo && n.brokerPotential.get(b) == n.classPotential[n.classOf[b]]
}
