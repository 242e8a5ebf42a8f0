package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// rateLike matches anything that looks like a rate, valid or not, but not a file name such as 1.json or 2024-plan.
var rateLike = regexp.MustCompile(`^(?i:none|-?[0-9][0-9.,]* ?([kmgt]?i?(b|bits?|bps)?)(/s)?)$`)

// rewrite turns the forms that pflag cannot read into ones that it can:
// "--throttle 80MB" gets its "=", and "--mode=X" becomes the command X.
func rewrite(args []string) ([]string, error) {
	rewritten := []string{}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		next := ""
		if i+1 < len(args) {
			next = args[i+1]
		}
		switch {
		case args[i] == "--":
			return append(rewritten, args[i:]...), nil
		case name == "--zookeeper":
			return nil, refuseZooKeeper(args, i, !joined && next != "" && !strings.HasPrefix(next, "-"))
		case name == "--throttle" && !joined && rateLike.MatchString(next):
			rewritten = append(rewritten, name+"="+next)
			i++
		case name == "--mode":
			if !joined {
				value = next
				i++
			}
			if value != "auto" && value != "manual" {
				return nil, fault.Refuse("--mode must be auto or manual, not %q", value).WithHint("see kbal --help")
			}
			rewritten = slices.Insert(rewritten, 0, value)
		default:
			rewritten = append(rewritten, args[i])
		}
	}
	return rewritten, nil
}

// refuseZooKeeper gives as its hint the user's command line with --bootstrap-server in place of --zookeeper.
func refuseZooKeeper(args []string, at int, valueFollows bool) error {
	end := at + 1
	if valueFollows {
		end++
	}
	corrected := slices.Concat([]string{"kbal"}, args[:at], []string{"--bootstrap-server", "BROKER:9092"}, args[end:])
	return fault.Refuse("--zookeeper is not needed: kbal talks to the brokers, on ZooKeeper clusters too").
		WithHint("%s", shellLine(corrected))
}

func shellLine(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = words.ShellWord(arg)
	}
	return strings.Join(quoted, " ")
}
