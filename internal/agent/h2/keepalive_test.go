package h2

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestWhenALinkIsPingedAndGivenUp(t *testing.T) {
	for _, test := range []struct {
		name        string
		busy, pongs bool
		answerEvery time.Duration
		want        []string
	}{
		{name: "unused", want: []string{"idle at 20s"}},
		{name: "dead", busy: true, want: []string{"ping at 15s", "dead at 35s"}},
		{name: "quiet", busy: true, pongs: true, want: []string{"ping at 15s", "ping at 5m20s"}},
		{name: "talkative", busy: true, answerEvery: 10 * time.Second},
		{name: "speaks now and then", busy: true, pongs: true, answerEvery: 3 * time.Minute, want: []string{"ping at 15s", "ping at 3m15s"}},
	} {
		var (
			p               keepalive
			frames, answers uint64
			got             []string
		)
		for now := checkEvery; now <= 6*time.Minute; now += checkEvery {
			if test.answerEvery > 0 && now%test.answerEvery == 0 {
				frames, answers = frames+1, answers+1
			}
			verdict := p.check(frames, answers, test.busy)
			if verdict == linkWell {
				continue
			}
			got = append(got, fmt.Sprint([]string{linkIdle: "idle", linkNeedsPing: "ping", linkDead: "dead"}[verdict], " at ", now))
			if verdict != linkNeedsPing {
				break
			}
			if test.pongs {
				frames++
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
