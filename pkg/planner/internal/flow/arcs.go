package flow

import "slices"

// movable reports whether the replica in a slot may leave its broker.
func (n *network) movable(s int32) bool {
	return n.terms[s] != Pinned && (n.terms[s] != Anchored || !n.anchored)
}

// potential returns the height of a cell that the slot's replica can reach free
// of cost. A costly broker's cell must be one lower.
func (n *network) potential(s, g int32) int32 {
	return n.cellHeight.get(n.cell(g, n.at[s])) + n.price(n.terms[s])
}

func (n *network) price(t Terms) int32 {
	if n.priced {
		return t.cost()
	}
	return 0
}

// usable reports whether a replica with this potential can go from its broker to one of its partition's options.
func (n *network) usable(pt *part, from, potential int32, to Option) bool {
	replicas := n.replicasOf(pt)
	if to.Terms == Barred || slices.Contains(replicas, to.Broker) ||
		n.cellHeight.get(n.cell(pt.group, to.Broker)) != potential-n.price(to.Terms) {
		return false
	}
	fromRack, toRack := n.rackOf[from], n.rackOf[to.Broker]
	return fromRack == toRack || n.inRack(replicas, toRack) < n.inRack(replicas, fromRack)
}

// keepUsable narrows a set of brokers to those that a roaming replica can go to, its options aside.
// It reports false if it finds early that there are none.
func (n *network) keepUsable(brokers bitset, pt *part, from, potential int32) bool {
	height, first := potential-n.price(Costly), int(pt.group)*n.words
	var left uint64
	for w, word := range brokers {
		if word != 0 {
			brokers[w] = word & n.cellHeight.equal(first+w, height)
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
