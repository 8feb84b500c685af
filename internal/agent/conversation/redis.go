package conversation

import (
	"bytes"
	"strconv"
)

// redisKeep holds the length line of a bulk string, and any word that matters here.
const redisKeep = maxHeader

// beginsRedis reports whether p starts an array of bulk strings.
func beginsRedis(p []byte) bool { return p[0] == '*' && isDigit(p[1]) }

// redis follows a client's commands in RESP, to find those that have no reply. Replies
// are not read: whatever the server sends answers all commands so far.
type redis struct {
	client splitter
	// words is the start of the current command, in lower case and with a space after
	// each word. It has left more words.
	words []byte
	left  int64

	repliesOff, skipReply bool
	replicating           bool // a replica sends only acknowledgements
	owed                  bool
}

func (r *redis) splitter(from Side) *splitter {
	if from == Server {
		return nil
	}
	return &r.client
}

func (r *redis) read(from Side, p []byte) bool {
	if from == Server {
		r.owed = false
		return true
	}
	return r.client.split(p, r)
}

func (r *redis) state() state { return byLastSpeaker(r.owed) }

// redisLine returns the number on the line that start begins with, and what follows the line.
func redisLine(start []byte) (number int64, rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(start[1:], []byte("\r\n"))
	number, err := strconv.ParseInt(string(line), 10, 32)
	return number, rest, err == nil && number >= 0
}

// measure takes each line as a message, together with the string that it may announce.
func (r *redis) measure(start []byte) (size int64, keep int) {
	size = int64(bytes.IndexByte(start, '\n') + 1)
	if size == incomplete || r.left == 0 {
		return size, redisKeep
	}
	length, _, ok := redisLine(start[:size])
	if !ok || start[0] != '$' {
		return malformed, 0
	}
	return size + length + 2, redisKeep
}

func (r *redis) handle(start []byte) bool {
	number, word, ok := redisLine(start)
	switch {
	case r.left > 0:
		r.left--
		r.addWord(word[:min(int(number), len(word))])
		if r.left == 0 {
			r.endCommand()
		}
	case start[0] == '*':
		r.left = number
		r.words = r.words[:0]
		return ok
	case len(bytes.TrimSpace(start)) > 0: // an inline command
		r.words = r.words[:0]
		r.addWord(bytes.TrimSpace(start))
		r.endCommand()
	}
	return true
}

func (r *redis) addWord(word []byte) {
	if len(r.words) >= redisKeep {
		return
	}
	for _, b := range word {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		r.words = append(r.words, b)
	}
	r.words = append(r.words, ' ')
}

func (r *redis) endCommand() {
	is := func(command string) bool { return bytes.HasPrefix(r.words, []byte(command)) }
	silent := r.skipReply
	r.skipReply = false
	switch {
	case is("client reply on "), is("reset "):
		r.repliesOff = false
	case is("client reply off "):
		r.repliesOff = true
	case is("client reply skip "):
		r.skipReply, silent = true, true
	case is("replconf ack "):
		silent = true
	case is("psync "), is("sync "):
		r.replicating = true
	}
	r.owed = r.owed || !silent && !r.repliesOff && !r.replicating
}
