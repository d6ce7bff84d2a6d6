// -DLIBRARIES=N, from 1 to 4, says how many of them to take.
#if LIBRARIES >= 4
#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>
#endif
#if LIBRARIES >= 2
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>
#endif
#if LIBRARIES >= 3
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>
#endif
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_sprintf.h>
