package capacity

import (
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/jsondoc"
	"github.com/kbal/kbal/pkg/cluster"
)

// ReadSets reads the brokerSets.json at path, and returns each set's brokers by its name.
func ReadSets(path string) (map[string][]int32, error) { return readFile(path, parseSets) }

func parseSets(text []byte) (map[string][]int32, error) {
	var document struct {
		Sets []struct {
			Name    string                    `json:"brokerSetId"`
			Brokers []cluster.Optional[int32] `json:"brokerIds"`
		} `json:"brokerSets"`
	}
	if err := jsondoc.Decode(text, &document); err != nil {
		return nil, err
	}
	if len(document.Sets) == 0 {
		return nil, fault.Refuse(`it has no "brokerSets"`).
			WithHint(`write it like {"brokerSets":[{"brokerSetId":"hot","brokerIds":[1,2,3]}]}`)
	}
	sets := make([]config.BrokerSet, len(document.Sets))
	for i, set := range document.Sets {
		sets[i].Name = set.Name
		for _, id := range set.Brokers {
			if !id.Known {
				return nil, fault.Refuse("broker set %q has null in place of a broker's id", set.Name)
			}
			sets[i].Brokers = append(sets[i].Brokers, id.Value)
		}
	}
	return IndexSets(sets)
}

// IndexSets checks that the sets are named, not empty and disjoint, and returns each set's brokers by its name.
func IndexSets(sets []config.BrokerSet) (map[string][]int32, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	index, setOf := map[string][]int32{}, map[int32]string{}
	for i, set := range sets {
		switch {
		case set.Name == "":
			return nil, fault.Refuse("broker set %d has no name", i+1)
		case index[set.Name] != nil:
			return nil, fault.Refuse("broker set %q is listed twice", set.Name)
		case len(set.Brokers) == 0:
			return nil, fault.Refuse("broker set %q has no brokers", set.Name)
		}
		for _, id := range set.Brokers {
			other, taken := setOf[id]
			switch {
			case id < 0:
				return nil, fault.Refuse("broker set %q has the negative id %d", set.Name, id)
			case taken && other != set.Name:
				return nil, fault.Refuse("broker %d is in both broker sets %q and %q", id, other, set.Name)
			case !taken:
				setOf[id], index[set.Name] = set.Name, append(index[set.Name], id)
			}
		}
	}
	return index, nil
}
