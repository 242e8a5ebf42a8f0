package render

import (
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// CopiedState says what kbal state copy has done.
func CopiedState(p *Printer, r *ops.CopyStateResult) {
	p.Line("copied %s (%s) from %s to %s", words.Count(r.Records, "record"), units.Bytes(r.Bytes), r.From, r.To)
}
