package render

import (
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// CopiedState says what kbal state copy has done.
func CopiedState(p *Printer, result *ops.CopyStateResult) {
	p.Line("copied %s (%s) from %s to %s", words.Count(result.Records, "record"), units.Bytes(result.Bytes), result.From, result.To)
}
