// SPDX-License-Identifier: BSD-2-Clause
/* The native methods of Stages.java. */
#include <jni.h>
#include <sys/mman.h>

#define REGION_SIZE (256UL << 20)

JNIEXPORT void JNICALL Java_Stages_callBack(JNIEnv *env, jclass stages, jobject body)
{
	jclass runnable = (*env)->GetObjectClass(env, body);

	(*env)->CallVoidMethod(env, body, (*env)->GetMethodID(env, runnable, "run", "()V"));
}

/* Holds mmap_lock for writing nearly all the time that it takes. */
JNIEXPORT void JNICALL Java_Stages_protect(JNIEnv *env, jclass stages)
{
	static void *region;

	region = region ?:
			  mmap(NULL, REGION_SIZE, PROT_READ,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	for (int i = 0; i < 20; i++)
		mprotect(region, REGION_SIZE, i % 2 ? PROT_READ : PROT_NONE);
}
