package broker

import (
	"encoding/binary"
	"math/bits"
)

// partitionOfKey maps a partition key as the SDKs' buffered producers do.
func partitionOfKey(key string, partitions int) int {
	i := int(hashKey(key)) % partitions
	return max(i, -i)
}

// hashKey folds the two results of Bob Jenkins's lookup3, with zero seeds, into 16 bits.
func hashKey(key string) int16 {
	const blockSize = 12
	seed := 0xdeadbeef + uint32(len(key))
	s := [3]uint32{seed, seed, seed}
	for len(key) > 0 {
		var block [blockSize]byte
		key = key[copy(block[:], key):]
		for i := range s {
			s[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		if len(key) > 0 {
			mix(&s)
		} else {
			finalMix(&s)
		}
	}
	return int16(s[1] ^ s[2])
}

func mix(s *[3]uint32) {
	for round, shift := range [...]int{4, 6, 8, 16, 19, 4} {
		x, y, z := &s[round%3], &s[(round+1)%3], &s[(round+2)%3]
		*x = (*x - *z) ^ bits.RotateLeft32(*z, shift)
		*z += *y
	}
}

func finalMix(s *[3]uint32) {
	for round, shift := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		x, y := &s[(round+2)%3], s[(round+1)%3]
		*x = (*x ^ y) - bits.RotateLeft32(y, shift)
	}
}
